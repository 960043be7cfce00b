# Debian's WordPress under Apache, installed. The same image runs its database.
ARG BASE
FROM ${BASE}
COPY config-default.php /etc/wordpress/
COPY site.conf /etc/apache2/sites-enabled/000-default.conf
COPY install install.php /setup/
RUN /setup/install
ENV APACHE_RUN_USER=www-data APACHE_RUN_GROUP=www-data APACHE_RUN_DIR=/tmp APACHE_LOCK_DIR=/tmp \
    APACHE_LOG_DIR=/tmp APACHE_PID_FILE=/tmp/apache2.pid
EXPOSE 80
USER www-data
CMD ["apache2", "-DFOREGROUND"]
