#!/bin/sh
# shellcheck shell=dash
# Turns the NGINX_* variables into the two files that nginx.conf includes, and starts nginx.
set -euf

for proxy in $(echo "$NGINX_TRUSTED_PROXIES" | tr , ' '); do
    echo "set_real_ip_from $proxy;"
done >/etc/nginx/seckill-http.conf

: >/etc/nginx/seckill-public.conf
if [ "$NGINX_ADDRESS_RATE" != 0 ]; then
    echo "limit_req_zone \$limited_address zone=addresses:64m rate=${NGINX_ADDRESS_RATE}r/s;" \
        >>/etc/nginx/seckill-http.conf
    echo "limit_req zone=addresses burst=$NGINX_ADDRESS_BURST nodelay;" >/etc/nginx/seckill-public.conf
fi

# Every connection is a file, and Docker may start with a soft limit of 1,024.
ulimit -n "$(ulimit -Hn)"
exec nginx -c /etc/nginx/seckill/nginx.conf -g 'daemon off;'
