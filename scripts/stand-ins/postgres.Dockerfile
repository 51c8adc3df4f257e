FROM seckill-stand-in/servers
ENV PATH=/usr/local/bin:/opt/servers/bin:/usr/sbin:/usr/bin PGDATA=/var/lib/postgresql/18/docker LANG=C.UTF-8
COPY gosu docker-entrypoint.sh /usr/local/bin/
RUN useradd --system --uid 999 --user-group --create-home --home-dir /var/lib/postgresql postgres
VOLUME /var/lib/postgresql
STOPSIGNAL SIGINT
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["postgres"]
