# WordPress with test data. A request to edit or comment on a post reaches no code unless the post exists.
ARG BASE
FROM ${BASE}
USER root
COPY seed.sql /setup/
RUN mariadbd --no-defaults --user=root --datadir=/data --innodb-log-file-size=4M --bootstrap </setup/seed.sql
USER www-data
