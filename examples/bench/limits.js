// A diagnostic algorithm to copy from. It blames the first numeric sensor that strays
// 20% from its first reading. Run it with
//   stethos bench adapt-lite --program "node examples/bench/limits.js"
const fs = require("fs");
const net = require("net");
const readline = require("readline");

const config = fs.readFileSync(`${process.env.DXC_HOME}/Dxc.cfg`, "utf8");
const port = (name) => Number(config.match(`${name}\\W+(\\d+)`)[1]);
const source = net.connect(port("SDS_DA_PORT"), "127.0.0.1");
const recorder = net.connect(port("SR_DA_PORT"), "127.0.0.1").setNoDelay();

const first = new Map();
let blamed = null;

function observe(time, sensor, value) {
  if (!first.has(sensor)) first.set(sensor, value);
  if (blamed || Math.abs(value - first.get(sensor)) <= 0.2 * Math.abs(first.get(sensor))) return;
  blamed = sensor;
  recorder.write(`diagnosis @${time} detection = true, isolation = true, ` +
                 `candidates = { { ${sensor} = Offset } [weight = 1.0] };\n`);
}

readline.createInterface({ input: source }).on("line", (line) => {
  const [, kind, time] = line.match(/^(\w+) @([^\s;]+)/);
  if (kind === "sensors")
    for (const [, sensor, value] of line.matchAll(/(\w+) = (-?\d[\d.e+-]*)/g))
      observe(time, sensor, Number(value));
  if (line.includes("SCENARIO_ENDED")) recorder.end(`scenarioStatus @${time} DA_TERMINATED;\n`);
  else if (process.env.DXC_CLOCK === "lockstep") recorder.write(`ack @${time};\n`);
});

recorder.write("scenarioStatus @0 DA_READY;\n");
