// With its telemetry off, promptfoo still reports that it is off. Loaded first, this lets Node.js open no connection.
require("node:net").Socket.prototype.connect = function () {
  process.nextTick(() => this.destroy(new Error("This test is offline")));
  return this;
};
