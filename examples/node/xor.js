// Trains XOR, prints the streamed loss, and predicts. With `dnn serve` running: npm install && node xor.js
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader"; // grpc-js's own loader

const proto = fileURLToPath(new URL("../../proto/dnn_api/v1/dnn.proto", import.meta.url));
const { DnnService } = grpc.loadPackageDefinition(loadSync(proto)).dnn.v1;
const client = new DnnService(process.env.DNN_SERVER ?? "127.0.0.1:50051", grpc.credentials.createInsecure());
const metadata = new grpc.Metadata();
if (process.env.DNN_TOKEN) metadata.set("authorization", `Bearer ${process.env.DNN_TOKEN}`);

const tensor = (shape, values) => ({ tensor: { shape, data: Buffer.from(new Float32Array(values).buffer) } });
const inputs = tensor([4, 2], [0, 0, 0, 1, 1, 0, 1, 1]);
const targets = tensor([4], [0, 1, 1, 0]);

let model;
for await (const event of client.train({ name: "xor", inputs, targets, settings: { epochs: 200 } }, metadata)) {
  if (event.epoch?.number % 40 === 0) console.log(`epoch ${event.epoch.number}: loss ${event.epoch.loss ?? 0}`);
  if (event.failed) throw new Error(event.failed.message);
  if (event.succeeded) model = `xor:${event.succeeded.version}`;
}

const answer = await promisify(client.predict).call(client, { model, inputs }, metadata);
console.log(`${model} answers ${answer.labels.join(" ")}`);
client.close();
