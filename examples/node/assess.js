// Scores a folder of JPEGs from one camera, using nothing but the proto.
//   node assess.js ACCESS.json FOLDER WIDTH HEIGHT ITEM left|right
import { randomUUID } from "node:crypto";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import loader from "@grpc/proto-loader";

const FRAMES_PER_S = 30, IN_FLIGHT = 8, TRIES = 20;
const RETRIED = ["UNAVAILABLE", "CANCELLED", "ABORTED", "DEADLINE_EXCEEDED", "INTERNAL", "UNKNOWN"];
const [accessFile, folder, width_px, height_px, item, side] = process.argv.slice(2);

const proto = fileURLToPath(new URL("../../proto/aratlive/v1/assessment.proto", import.meta.url));
const { aratlive } = grpc.loadPackageDefinition(loader.loadSync(proto, { keepCase: true, enums: String }));
const access = JSON.parse(readFileSync(accessFile, "utf8"));
const tls = grpc.credentials.createSsl(...["ca_pem", "key_pem", "certificate_pem"].map((key) => Buffer.from(access[key])));
const client = new aratlive.v1.AssessmentService(access.address, tls, { "grpc.enable_http_proxy": 0 });
const metadata = new grpc.Metadata();
metadata.set("authorization", `Bearer ${access.token}`);

// The id is drawn once, so that a trial that is sent again is stored once.
const start = { trial_id: randomUUID(), item, side: `SIDE_${side.toUpperCase()}`, cameras: [{ name: "side", width_px, height_px }] };
const files = readdirSync(folder).filter((name) => name.endsWith(".jpg")).sort();

async function tryOnce() {
  const call = client.Assess(metadata);
  let sent = 0;
  const sendNext = () => {
    if (sent < files.length) {
      call.write({ frames: { time_s: sent / FRAMES_PER_S, frames: [{ camera: 0, jpeg: readFileSync(join(folder, files[sent])) }] } });
    } else if (sent === files.length) {
      call.end({ end: { reason: "END_REASON_ATTEMPT_OVER" } });
    }
    sent += 1;
  };
  call.write({ start });
  for (let count = 0; count < IN_FLIGHT; count += 1) sendNext();
  for await (const event of call) {
    if (event.ack) sendNext();
    if (event.assessment) return event.assessment;
  }
}

for (let tries = 1; ; tries += 1) {
  try {
    const { task, reasons, trial_id } = await tryOnce();
    // An absent score is a deferral, never a 0.
    console.log(JSON.stringify({ trial_id, score: task.score ?? null, reasons: reasons.map((reason) => reason.text) }));
    break;
  } catch (error) {
    const [waitMs] = error.metadata?.get("grpc-retry-pushback-ms") ?? [];
    if (tries === TRIES || !(waitMs || RETRIED.includes(grpc.status[error.code]))) throw error;
    await sleep(Number(waitMs ?? 1000));
  }
}
client.close();
