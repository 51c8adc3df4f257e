FROM seckill-stand-in/debian
COPY seckill seckill-svc order-svc /ready/
RUN printf '#!/bin/sh\nmkdir target && cp -r /ready target/release\n' >/usr/local/bin/cargo \
    && chmod +x /usr/local/bin/cargo
