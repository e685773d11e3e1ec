import { ServiceInstance } from '@coppice/protocol';
import { plural } from '@coppice/thread/words';
import type { ReactNode } from 'react';
import { usePages, useRead } from '../gateway/reads';
import { visit } from '../gateway/sign-in';
import { SessionRow } from '../sessions/session-row';
import { useCell } from '../state/cell';
import { usePageTitle } from '../state/page-title';
import { BackToList, MoreButton } from '../ui/buttons';
import { Panel, REFRESH_MS } from './panel';
import { SpendPanel } from './spend-panel';
import { GcPanel, StoragePanel } from './storage-panels';

/** One that is down can't say so, and would otherwise just be missing. */
const SERVICES = ['gateway', 'session-store', 'turn-runner', 'compactor', 'predictor', 'gc'];

export function OperationsPage(): ReactNode {
  const caller = useCell(visit)?.caller;
  const seesAll = caller?.profiles.length === 0;
  usePageTitle('Operations');
  return (
    <>
      <header className="page-head">
        <BackToList />
        <div className="heading">
          <h1>Operations</h1>
          <p>{seesAll ? 'All profiles' : caller?.profiles.join(', ')}</p>
        </div>
      </header>
      <div className="scroller" tabIndex={0} role="region" aria-label="Figures">
        <div className="panels">
          <ServicesPanel />
          <WorkPanel />
          <SpendPanel />
          {seesAll && <StoragePanel />}
          {seesAll && !caller.readOnly && <GcPanel />}
        </div>
      </div>
    </>
  );
}

function ServicesPanel(): ReactNode {
  const { data, error } = useRead(['status'], ({ admin }) => admin.getStatus({}), {
    refetchInterval: REFRESH_MS,
  });
  const instances = SERVICES.flatMap((name) => {
    const answering = data?.services.filter((service) => service.name === name);
    return answering?.length === 0
      ? ServiceInstance.create({ name, trouble: "Doesn't answer" })
      : (answering ?? []);
  });
  return (
    <Panel
      title="Services"
      error={error}
      controls={data && <span className="when">Version {data.version}</span>}
    >
      <table>
        <tbody>
          {instances.map(({ name, pid, host, trouble, backgroundJobs }) => (
            <tr key={`${name} ${host} ${pid}`}>
              <th scope="row">{name}</th>
              <td className="when">
                {pid > 0 && `${host}, pid ${pid}`}
                {backgroundJobs > 0 && `, ${plural(backgroundJobs, 'background command')}`}
              </td>
              <td>
                <span className={`status ${trouble ? 'failing' : 'healthy'}`}>{trouble || 'Healthy'}</span>
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </Panel>
  );
}

function WorkPanel(): ReactNode {
  const work = usePages(['work'], ({ operations }, cursor) => operations.listWork({ cursor }), {
    refetchInterval: REFRESH_MS,
  });
  const sessions = work.data?.pages
    .flatMap((page) => page.sessions)
    .sort((a, b) => b.status - a.status || Number(a.updatedAt) - Number(b.updatedAt));
  const waiting = sessions?.filter(({ activeRun }) => activeRun?.question).length ?? 0;
  const counts =
    sessions &&
    `${sessions.length - waiting} running, ${waiting} waiting${work.hasNextPage ? ', and more' : ''}`;
  return (
    <Panel title="Work" error={work.error} controls={<span className="when">{counts}</span>}>
      <div className="list">
        <ul>
          {sessions?.map((session) => (
            <SessionRow key={session.id} session={session} />
          ))}
        </ul>
        {sessions?.length === 0 && <p className="hint">Nothing is running or waiting.</p>}
        <MoreButton pages={work}>More</MoreButton>
      </div>
    </Panel>
  );
}
