FROM python:3.11-slim
COPY . /source
RUN pip install --no-cache-dir /source && rm -r /source && useradd --create-home calibrate
USER calibrate
ENV CALIBRATE_HOME=/home/calibrate/data
RUN mkdir -m 700 $CALIBRATE_HOME
VOLUME $CALIBRATE_HOME
EXPOSE 8000
CMD ["calibrate", "serve", "--host", "0.0.0.0", "--workers", "2"]
