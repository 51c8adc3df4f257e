FROM seckill-stand-in/servers
ENV PATH=/usr/local/bin:/opt/servers/bin:/usr/sbin:/usr/bin
RUN useradd --system --uid 101 --user-group nginx && mkdir -p /etc/nginx/conf.d /var/cache/nginx
STOPSIGNAL SIGQUIT
CMD ["nginx", "-g", "daemon off;"]
