// The dashboard loads morphdom as a plain script, and its package has types only for a module.
declare const morphdom: typeof import("../.tools/javascript/node_modules/morphdom").default;
