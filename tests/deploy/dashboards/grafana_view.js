// Reads panels with Prometheus's answers to their queries, and prints the text and colours that Grafana would show.
// The conversion to tables, the transformers, overrides, units and thresholds are Grafana's own code.
// Its Go backend, which makes frames of the answers, and its list of field options are stood in for here.
const { readFileSync } = require("node:fs");
const { JSDOM } = require("jsdom");

const { window } = new JSDOM("", { url: "http://localhost/" });
Object.assign(globalThis, { window, document: window.document, localStorage: window.localStorage });
globalThis.navigator ??= window.navigator;

const grafana = require("@grafana/data");
const { firstValueFrom } = require("rxjs");
const { transformV2 } = require("prometheus-plugin/result_transformer.cjs");

const theme = grafana.createTheme();
const COLOURS = ["red", "orange", "yellow", "green", "blue", "purple"];

const transformers = new Map(Object.values(grafana.standardTransformers).map((each) => [each.id, each]));
grafana.standardTransformersRegistry.setInit(() =>
  Array.from(transformers, ([id, each]) => ({ id, name: id, transformation: () => each })),
);

const options = new grafana.FieldConfigOptionsRegistry(() =>
  ["unit", "decimals", "min", "max", "noValue", "color", "thresholds", "mappings", "links", "custom.cellOptions"].map(
    (id) => ({
      id,
      name: id,
      path: id.split(".").pop(),
      isCustom: id.includes("."),
      process: (value) => value,
      shouldApply: (field) => field.type !== "time",
    }),
  ),
);

function framesOf({ refId, legendFormat }, { resultType, result }) {
  const meta = { custom: { resultType } };
  return result.map(({ metric, value, values = [value] }) => {
    const config = legendFormat ? { displayNameFromDS: grafana.renderLegendFormat(legendFormat, metric) } : {};
    const fields = [
      { name: "Time", type: "time", values: values.map(([seconds]) => 1000 * seconds) },
      { name: "Value", type: "number", labels: metric, config, values: values.map(([, number]) => Number(number)) },
    ];
    return grafana.createDataFrame({ refId, meta, fields });
  });
}

function shown(field, value, coloured) {
  const display = field.display(value);
  const colour = coloured && COLOURS.find((name) => theme.visualization.getColorByName(name) === display.color);
  return [grafana.formattedValueToString(display), colour].filter(Boolean).join(" ");
}

function tableOf(frame, frames) {
  const cell = (field, row) =>
    shown(field, field.values[row], field.config.custom?.cellOptions?.type === "color-background");
  return Array.from({ length: frame.length }, (_, row) =>
    Object.fromEntries(frame.fields.map((field) => [grafana.getFieldDisplayName(field, frame, frames), cell(field, row)])),
  );
}

async function view({ panel, answers }) {
  const data = panel.targets.flatMap((target, position) => framesOf(target, answers[position]));
  const converted = transformV2({ data }, { targets: panel.targets, app: "dashboard" }, {}).data;
  const frames = grafana.applyFieldOverrides({
    data: await firstValueFrom(grafana.transformDataFrame(panel.transformations ?? [], converted)),
    fieldConfig: { ...panel.fieldConfig, defaults: { custom: {}, ...panel.fieldConfig.defaults } },
    fieldConfigRegistry: options,
    replaceVariables: (text) => text,
    theme,
  });
  if (panel.type === "table") {
    // Grafana shows the first frame, and hides the rest behind a menu.
    return frames.length ? tableOf(frames[0], frames) : [];
  }
  const latest = (frame, field) => {
    const text = shown(field, field.values.at(-1), panel.type !== "timeseries");
    return panel.type === "stat" ? text : `${grafana.getFieldDisplayName(field, frame, frames)}: ${text}`;
  };
  return frames.flatMap((frame) => frame.fields.slice(1).map((field) => latest(frame, field)));
}

Promise.all(JSON.parse(readFileSync(0, "utf8")).map(view)).then((views) => console.log(JSON.stringify(views)));
