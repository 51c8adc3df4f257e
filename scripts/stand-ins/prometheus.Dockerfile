FROM seckill-stand-in/servers
ENV PATH=/usr/local/bin:/opt/servers/bin:/usr/sbin:/usr/bin
RUN install -d -o nobody /prometheus
USER nobody
VOLUME /prometheus
ENTRYPOINT ["prometheus"]
CMD ["--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]
