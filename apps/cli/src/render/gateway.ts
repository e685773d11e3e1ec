import type { GatewayState } from '../gateway-state';
import type { Line } from '../screen/screen';
import { fields, table } from './table';

export function gatewayLines(state: GatewayState): Line[] {
  if (state.mode === null)
    return [
      'The gateway is not running. Any command that needs it starts it.',
      ...(state.trouble ? [state.trouble] : []),
    ];
  const processes = [...state.services, ...state.servers];
  const rows = processes.map(({ name, pid, trouble }) => [name, String(pid), trouble ?? 'ok']);
  return [
    ...fields({
      Gateway: [state.running ? 'running' : 'not reached', state.mode, state.version]
        .filter(Boolean)
        .join(', '),
      Trouble: state.trouble ?? undefined,
      Process: state.pid?.toString(),
      gRPC: state.grpcAddress ?? undefined,
      Dashboard: state.dashboardUrl ?? undefined,
      Runs: state.busyRuns === null ? undefined : `${state.busyRuns} busy, ${state.suspendedRuns} suspended`,
      Log: state.logPath ?? undefined,
    }),
    ...(rows.length === 0 ? [] : ['', ...table(['SERVICE', 'PID', 'STATE'], rows)]),
  ];
}
