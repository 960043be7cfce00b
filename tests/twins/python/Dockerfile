ARG BASE
FROM ${BASE}
COPY app.py /app/
WORKDIR /app
EXPOSE 8000
USER www-data
CMD ["python3", "app.py"]
