export {
  ApprovalMode,
  ApprovalScope,
  Channel,
  CoppiceError,
  FileAction,
  InputState,
  ProblemCode,
  Queue,
  QueueMode,
  RewindAction,
  RunState,
  SessionKind,
  SessionStatus,
  StopReason,
  SummaryReason,
  ToolStatus,
} from '@coppice/protocol';
export { connect, embed } from './open';
