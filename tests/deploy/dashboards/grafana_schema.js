// Prints JSON Schemas made from Grafana's own published types: the dashboard's, and each named panel's.
const path = require("node:path");
const { createGenerator } = require("ts-json-schema-generator");

const types = path.join(process.env.NODE_PATH, "@grafana/schema/dist/types/raw");
const definitions = (folder) =>
  createGenerator({ path: path.join(types, folder, "x/types.gen.d.ts"), skipTypeCheck: true }).createSchema("*")
    .definitions;

const schemas = { dashboard: definitions("dashboard") };
for (const panel of process.argv.slice(2)) {
  schemas[panel] = definitions(`composable/${panel.replace("-", "")}/panelcfg`);
}
console.log(JSON.stringify(schemas));
