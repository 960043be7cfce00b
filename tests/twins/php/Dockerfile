ARG BASE
FROM ${BASE}
COPY index.php /app/
WORKDIR /app
RUN mkdir docs
EXPOSE 8080
USER www-data
CMD ["php", "-S", "0.0.0.0:8080", "index.php"]
