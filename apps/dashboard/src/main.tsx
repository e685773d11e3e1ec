import { required } from '@coppice/protocol';
import { QueryClientProvider } from '@tanstack/react-query';
import { createRoot } from 'react-dom/client';
import { App } from './app';
import { queries } from './gateway/reads';
import { beginVisit } from './gateway/sign-in';
import { followTheme } from './state/theme';

followTheme();
void beginVisit();
// A link that is pasted into an open tab changes only the fragment, which loads nothing.
addEventListener('hashchange', () => void beginVisit());

createRoot(required(document.getElementById('app'), 'the root')).render(
  <QueryClientProvider client={queries}>
    <App />
  </QueryClientProvider>,
);
