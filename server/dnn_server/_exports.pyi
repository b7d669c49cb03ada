from dnn_server.embedded import Server as Server
