FROM python:3.11-slim AS build
RUN python -m venv /opt/dnn
WORKDIR /src
COPY . .
RUN /opt/dnn/bin/pip install --no-cache-dir -c constraints.txt ".[fast]"

FROM python:3.11-slim
# A new volume takes its owner and mode from the folder that it is mounted on.
RUN useradd --system --uid 10001 --user-group dnn \
    && install -d -o dnn -g dnn -m 700 /data /data/models /data/tokens /data/tokens/predict /data/kernels
COPY --from=build /opt/dnn /opt/dnn
ENV PATH=/opt/dnn/bin:$PATH DNN_DATA_DIR=/data DNN_LISTEN=0.0.0.0:50051 DNN_HEALTH_SOCKET=/dev/shm/dnn-health
# The root may be read-only, so compiled kernels are kept with the data.
ENV NUMBA_CACHE_DIR=/data/kernels
# Likewise the working files of a download. The encoders themselves go to the models.
ENV HF_HOME=/data/huggingface
USER 10001
EXPOSE 50051 8051
HEALTHCHECK --interval=5s --timeout=10s --start-period=20s CMD ["dnn", "health", "--socket", "/dev/shm/dnn-health"]
CMD ["dnn", "serve"]
