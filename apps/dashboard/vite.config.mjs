// The files lie beside the programs in dist/, and the gateway serves those that have these names.
export default {
  logLevel: 'warn',
  publicDir: false,
  build: {
    // The first with `light-dark()`.
    target: ['chrome123', 'firefox125', 'safari17.5'],
    // The content security policy allows no `data:` URL.
    assetsInlineLimit: 0,
    // The build merges this list into its third-party notices.
    license: { fileName: 'licenses.json' },
    modulePreload: false,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 1200,
    rolldownOptions: {
      input: 'dashboard.html',
      output: {
        entryFileNames: 'dashboard-[hash].js',
        chunkFileNames: 'dashboard-[hash].js',
        assetFileNames: 'dashboard-[hash][extname]',
      },
    },
  },
};
