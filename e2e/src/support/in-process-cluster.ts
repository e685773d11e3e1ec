import { type InProcessServices, serveInProcess } from '@coppice/deploy/in-process';
import { Cluster, type ClusterOptions } from '@coppice/testing';

/** The services in the test's own process, which saves the seconds that they take to start and to warm up. */
export class InProcessCluster extends Cluster {
  services: InProcessServices | undefined;

  constructor(options: ClusterOptions) {
    super('embedded', options);
    this.writeConfig(options.config ?? {});
  }

  override async start(): Promise<void> {
    this.services ??= await serveInProcess(this.env);
  }

  protected override async stopServices(): Promise<void> {
    await this.services?.stop();
  }
}
