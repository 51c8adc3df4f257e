FROM seckill-stand-in/servers
ENV PATH=/usr/local/bin:/opt/servers/bin:/usr/sbin:/usr/bin
COPY gosu docker-entrypoint.sh /usr/local/bin/
RUN useradd --system --uid 999 --user-group redis && install -d -o redis /data
VOLUME /data
WORKDIR /data
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["redis-server"]
