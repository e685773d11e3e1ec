// Stands in for an optional package that bundled code tries to load. Node would look for it in every folder above the
// installation, where a sandboxed command may have put one.
throw new Error("Coppice doesn't use this package.");
