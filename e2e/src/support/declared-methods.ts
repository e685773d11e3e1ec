import { fromBinary } from '@bufbuild/protobuf';
import { FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt';
import { descriptorBase64 } from '@coppice/protocol/descriptor';

const { file: files } = fromBinary(FileDescriptorSetSchema, Buffer.from(descriptorBase64, 'base64'));

/** The path of every method of the protos, health's too, so that a new one is covered as soon as it is declared. */
export const DECLARED = files.flatMap((file) =>
  file.service.flatMap((service) =>
    service.method.map((method) => `/${file.package}.${service.name}/${method.name}`),
  ),
);
