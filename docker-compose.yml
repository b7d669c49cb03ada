x-confined: &confined
  build: .
  read_only: true
  tmpfs: ["/tmp:size=1g"]  # which is memory, and holds the files that a replica is sent
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 15s

services:
  dnn:
    <<: *confined
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8051:8051"]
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
    # Other containers call replica:50051 or replica:8051. `docker compose port replica 8051` prints this one.
    ports: ["127.0.0.1::8051"]
    volumes:
      - models:/data/models:ro
      - predict-token:/data/tokens/predict:ro
    depends_on:
      dnn: {condition: service_healthy}

volumes:
  data:
  models:
  predict-token:
