// With its telemetry off, promptfoo still reports that it is off. Loaded first, this keeps Node.js on 127.0.0.1.
const { Socket } = require("node:net"), connect = Socket.prototype.connect;
Socket.prototype.connect = function (...given) {
  if (given.flat()[0].host === "127.0.0.1") return connect.apply(this, given);
  process.nextTick(() => this.destroy(new Error("loopback only")));
  return this;
};
