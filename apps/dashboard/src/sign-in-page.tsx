import { Sprout } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { signInWithToken } from './gateway/sign-in';
import { Problem } from './ui/notice';

export function SignInPage({ problem }: { problem: string | undefined }): ReactNode {
  const [token, setToken] = useState('');
  return (
    <main className="blank sign-in">
      <Sprout size={36} />
      <h1>Sign in to Coppice</h1>
      <p>
        Run <code>coppice dashboard</code> for a link that signs you in, or give a token.
      </p>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void signInWithToken(token);
        }}
      >
        <input
          aria-label="Token"
          placeholder="Token"
          type="password"
          autoComplete="off"
          autoFocus
          required
          value={token}
          onChange={({ target }) => setToken(target.value)}
        />
        <button className="primary">Sign in</button>
      </form>
      <Problem error={problem} />
    </main>
  );
}
