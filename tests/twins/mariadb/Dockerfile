ARG BASE
FROM ${BASE}
COPY seed.sql /
RUN mkdir /data \
    && mariadb-install-db --no-defaults --datadir=/data --innodb-log-file-size=4M --skip-test-db >/dev/null \
    && mariadbd --no-defaults --user=root --datadir=/data --innodb-log-file-size=4M --bootstrap </seed.sql
VOLUME /data
CMD ["mariadbd", "--no-defaults", "--datadir=/data", "--socket=/data/socket", "--tmpdir=/data", \
    "--innodb-log-file-size=4M", "--innodb-buffer-pool-size=16M", "--skip-name-resolve", \
    "--innodb-use-native-aio=0", "--innodb-flush-method=fsync"]
