# BASE is the image of ../wordpress.
ARG BASE
FROM ${BASE}
COPY authors.php /var/lib/wordpress/wp-content/mu-plugins/
