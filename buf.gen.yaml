version: v2
clean: true
plugins:
  - local: protoc-gen-ts_proto
    out: libs/protocol/src/generated
    strategy: all
    opt:
      - outputServices=nice-grpc
      - outputServices=generic-definitions
      - oneof=unions
      - enumsAsLiterals=true
      - removeEnumPrefix=true
      - unrecognizedEnum=false
      - useExactTypes=false
      - exportCommonSymbols=false
      - annotateFilesWithVersion=false
      - esModuleInterop=true
