x-confined: &confined
  build: .
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 15s

services:
  dnn:
    <<: *confined
    ports: ["127.0.0.1:50051:50051"]
    volumes:
      - data:/data
      # Volumes of their own, so that others can be given these and nothing else.
      - models:/data/models
      - predict-token:/data/tokens/predict

  # docker compose --profile replicas up --build --wait --scale replica=2
  replica:
    <<: *confined
    profiles: [replicas]
    command: [dnn, serve, --read-only]
    volumes:
      - models:/data/models:ro
      - predict-token:/data/tokens/predict:ro
    depends_on:
      dnn: {condition: service_healthy}

  # An example of your own service: HTTP in, predictions from the replicas out.
  caller:
    <<: *confined
    profiles: [replicas]
    command: [python, /opt/examples/caller.py]
    environment:
      DNN_SERVER: grpc://replica:50051
      TOKEN_FILE: /data/tokens/predict/token
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - predict-token:/data/tokens/predict:ro
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8080))"]
    depends_on:
      replica: {condition: service_healthy}

volumes:
  data:
  models:
  predict-token:
