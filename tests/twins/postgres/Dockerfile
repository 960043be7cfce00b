ARG BASE
FROM ${BASE}
RUN install -d -o postgres /data && ln -s /usr/lib/postgresql/*/bin/postgres /usr/local/bin/
USER postgres
COPY seed.sql /
RUN /usr/lib/postgresql/*/bin/initdb --pgdata /data --auth trust --encoding UTF8 --locale C --wal-segsize 1 --no-sync \
    && postgres --single -D /data postgres </seed.sql
VOLUME /data
CMD ["postgres", "-D", "/data", "-k", "", "-c", "fsync=off"]
