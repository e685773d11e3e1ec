import { showControls } from '@coppice/markup';
import { type Answer, type ApprovalRequest, ApprovalScope, type Question } from '@coppice/protocol';
import { ruleText } from '@coppice/thread/words';
import { useMutation } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { v4 as uuid } from 'uuid';
import { Link } from 'wouter';
import { link } from '../gateway/link';
import { useCanWrite } from '../gateway/sign-in';
import { Code, Diff, Markdown } from '../ui/markup';
import { Problem } from '../ui/notice';

export function QuestionCard({ sessionId, question }: { sessionId: string; question: Question }): ReactNode {
  const { id: questionId, kind, agentSessionId } = question;
  const {
    mutate: answer,
    isPending,
    error,
  } = useMutation({
    mutationFn: (kind: Answer['kind']) =>
      link.call(({ runs }) => runs.answerQuestion({ sessionId, questionId, answer: { kind } })),
  });
  const title =
    kind?.$case === 'approval' ? `${showControls(kind.approval.toolName)} needs approval` : 'The agent asks';
  return (
    <Card title={title} isPending={isPending} error={error}>
      {agentSessionId && (
        <p className="hint">
          From <Link href={`/sessions/${agentSessionId}`}>a spawned agent</Link>.
        </p>
      )}
      {kind?.$case === 'approval' ? (
        <Approval request={kind.approval} answer={answer} />
      ) : (
        <>
          <Markdown text={kind?.clarification.question ?? ''} />
          <TextAnswer
            label="Your answer"
            verb="Answer"
            required
            onSubmit={(text) => answer({ $case: 'text', text })}
          />
        </>
      )}
    </Card>
  );
}

function Approval({
  request,
  answer,
}: {
  request: ApprovalRequest;
  answer: (kind: Answer['kind']) => void;
}): ReactNode {
  const { subject, reason, diff, rules } = request;
  const approving = (approve: ApprovalScope) => () => answer({ $case: 'approve', approve });
  return (
    <>
      {reason && <p className="hint">{showControls(reason)}</p>}
      <Code code={subject} />
      {diff && <Diff diff={diff} />}
      <div className="choices">
        <button className="primary" onClick={approving(ApprovalScope.ONCE)}>
          Approve
        </button>
        {rules.length > 0 && <button onClick={approving(ApprovalScope.SESSION)}>For this session</button>}
        {rules.length > 0 && <button onClick={approving(ApprovalScope.ALWAYS)}>Always</button>}
      </div>
      {rules.length > 0 && (
        <p className="hint">The last two allow {showControls(rules.map(ruleText).join(', '))}.</p>
      )}
      <TextAnswer
        label="Why not (optional)"
        verb="Deny"
        onSubmit={(deny) => answer({ $case: 'deny', deny })}
      />
    </>
  );
}

export function PlanCard({ sessionId, planId }: { sessionId: string; planId: number }): ReactNode {
  const {
    mutate: answer,
    isPending,
    error,
  } = useMutation({
    mutationFn(verdict: { approve: boolean; comment?: string }) {
      const request = { sessionId, planId, submissionId: uuid(), ...verdict };
      return link.call(({ runs }) => runs.answerPlan(request));
    },
  });
  return (
    <Card title="Go ahead with this plan?" isPending={isPending} error={error}>
      <div className="choices">
        <button className="primary" onClick={() => answer({ approve: true })}>
          Approve the plan
        </button>
      </div>
      <TextAnswer
        label="What should change"
        verb="Ask for another"
        required
        onSubmit={(comment) => answer({ approve: false, comment })}
      />
    </Card>
  );
}

function Card(props: { title: string; isPending: boolean; error: unknown; children: ReactNode }): ReactNode {
  const canWrite = useCanWrite();
  return (
    <fieldset className="question" disabled={props.isPending || !canWrite} aria-label={props.title}>
      <h2 aria-live="polite">{props.title}</h2>
      {props.children}
      <Problem error={props.error} />
    </fieldset>
  );
}

function TextAnswer(props: {
  label: string;
  verb: string;
  required?: boolean;
  onSubmit: (text: string) => void;
}): ReactNode {
  const [text, setText] = useState('');
  return (
    <form
      className="choices"
      onSubmit={(event) => {
        event.preventDefault();
        props.onSubmit(text);
      }}
    >
      <input
        aria-label={props.label}
        placeholder={props.label}
        required={props.required}
        value={text}
        onChange={({ target }) => setText(target.value)}
      />
      <button>{props.verb}</button>
    </form>
  );
}
