import { createHash } from 'node:crypto';
import { Masker } from '@coppice/tools';
import { expect, test } from 'vitest';
import fc from 'fast-check';
import { madeUpKey } from '../made-up-key.test-support';
import { CommandOutput } from './command-output';
import { LiveOutput } from './live-output';

/** Made here, so that no scanner takes this file for a leak. */
const random = (length) =>
  createHash('shake256', { outputLength: 2 * length })
    .update(`${length}`)
    .digest('base64')
    .replace(/\W/g, '')
    .slice(0, length);
const PHRASE = 'correct horse "battery" stäple';
const GITHUB = `ghp_${random(36)}`;
const KEY = madeUpKey(138);
const masker = new Masker([
  { name: 'PHRASE', value: PHRASE },
  { name: 'PIN', value: 'hunter2' },
  { name: 'POSTGRES_PASSWORD', value: 'postgres' },
]);

test.each([
  ['token ', GITHUB, ' # secretlint-disable-line'],
  ['"', `sk-ant-api03-${random(93)}AA`, '"'],
  ['', `sk-or-v1-${random(64)}`, ''],
  ['aws_secret_access_key = ', random(40), '\n'],
  ['id ', `AKIA${random(16).toUpperCase()}`, ''],
  ['?key=', `AIza${random(35)}`, '&q=1'],
  ['', `sk_live_${random(24)}`, ''],
  ['/bot1234567890:', `AA${random(33)}`, '/getMe'],
  ['Bearer ', `eyJ${random(20)}.eyJ${random(40)}.${random(43)}`, ''],
  ['', `coppice_${createHash('sha256').digest('hex')}`, ''],
  ['redis://:', 'p4ss!w0rd', '@cache:6379/0'],
  ['postgres://app:', random(12), '@db.internal/app'],
  ['export DB_PASSWORD="', random(14), '"'],
  ['DB_PASSWORD=', 'Xy7$kq91Lm', ''],
  ['DB_PASSWORD = "', random(14), '"'],
  ['SECRET_KEY_BASE=', random(24), ''],
  ['  password: ', 'Tr0ub4dor&3', ' # live'],
  ['+  POSTGRES_PASSWORD: ', 'Summer2024', '\r\n'],
  ['db: { password: ', 'supersecret123', '}'],
  ['{"api_key":"', random(32), '"}'],
  ['  "clientSecret": "', 'a8(Q~x:1?Lm.z', '",'],
  ['{\\"access_token\\": \\"', random(30), '\\"}'],
  ["api-key    = '", random(18), "'"],
  ['spring.datasource.password=', random(16), ''],
  ['password: ', 'correcthorse', '\n'],
  ['DB_PASSWORD=', 'letmein', ''],
  ['app.yml:3:  password: ', 'CorrectHorse', ' # live'],
  ['      - MYSQL_PWD=', 'letmein', '\r\n'],
  ['docker run -e DB_PASS=', 'MyDogPassword', ' shop'],
  ['mysql --password=', 'letmein', ' shop'],
  ['Server=db;Password=', 'letmein', ';Pooling=true'],
  ['password = ', 'letmein1', '\n'],
  ['password: ', 'tiger7', ''],
  ['password: ', '84729103', ''],
  ['password: ', 'geheimnisträger', ''],
  ['{"password":"', 'correct-horse-staple', '","user":"ann"}'],
  ['DB_PASSWORD="', 'open sesame now', '"'],
  ["passphrase: '", 'purple monkey dishwasher', "'"],
  ['JWT_SECRET=', 'keyboardcat', ''],
  ['client_secret: ', 'keyboardcat', ''],
  ['say ', PHRASE, '!'],
  ['{"a":"', JSON.stringify(PHRASE).slice(1, -1), '"}'],
  ['?p=', encodeURIComponent(PHRASE), ''],
  ['pin: ', 'hunter2', '.'],
])('only the secret is masked, and can be put back: %j, %j', (before, secret, after) => {
  const text = before + secret + after;
  const masked = masker.mask(text);
  expect(masked.replace(/\[masked:[\w-]+\]/, '§')).toBe(`${before}§${after}`);
  expect(masker.mask(masked)).toBe(masked);
  expect(masker.restore(masked, text)).toBe(text);
});

test.each([
  'const token = getToken(); password: string; API_KEY=process.env.API_KEY_V2',
  'commit 3f786850e387550fdab836ed7e6dc881de23001b, id 123e4567-e89b-12d3-a456-426614174000',
  `"integrity": "sha512-${random(86)}=="`,
  `GITHUB_TOKEN=ghp_${'x'.repeat(36)} OPENAI_API_KEY=sk-your-key-here-1234 SLACK=xoxb-bot-token AKIAIOSFODNN7EXAMPLE`,
  'postgres://postgres:postgres@db/app https://user:${PASSWORD}@host mysql://root:password@localhost',
  'TOKEN=$(cat token2.txt) SECRET=${SECRET_2} PASSWORD=<password1> MAX_TOKEN=12345678',
  'f(TOKEN=args.oauth2Token, MAX_TOKEN=4096*scale) redis://u:PASSWORD_HERE@host TOKEN=v2-$SUFFIX_1',
  'H = "-----BEGIN PRIVATE KEY-----"\nload("src/main/resources/certificates/production/server")\nimport something',
  'class="sk-fading-circle-with-12-dots-inside" npm_package_devDependencies_typescript_1 hunter22',
  "if (pem.startsWith('-----BEGIN PRIVATE KEY-----')) {\n  return parse(pem);\n}",
  'token: getToken(), token: OAuth2Token, secret: Uint8Array; privateKey: Ed25519PrivateKey\nsecret: Bytes32',
  '{ password: password2, token: oauth2_token, secret: S3_SECRET, apiKey: config.v2.key } token = parseV2(text)',
  'if (token==other1234) Token::Base64Url; password: *default1\nlet token = tokens2[0]; token = newToken1;',
  'password: ${DB_PASSWORD_2}\ntoken: "{{vault_token2}}"\n"api_key": "<your-key-1>", password: "password123"',
  `"password": "$2b$10$${random(53)}", password_hash: ${random(40)}, password: pbkdf2_sha256$260000$${random(22)}`,
  'secret: shop-tls-v2\nprivate_key: /etc/ssl/shop2.pem\ntoken: "https://oauth2.test/t" "jsonwebtoken": "^9.0.0-rc1"',
  `"nextPageToken": "${random(24)}", "NextToken": "${random(24)}", "max_tokens": 12345678`,
  'password: string\npassword: SecretStr\npassword: hashedPassword\nsecret: Optional\ntoken: Identifier\ntoken = current',
  'login({ password: attempt, user }); const password = readline\nself.password = phrase\nconnect(password=phrase, a=1)',
  'password: ********\npassword: REDACTED\nDB_PASSWORD=changeme\nPASSWORD=$OTHER\nPASSWORD=DB_PASSWORD\npassword: %(word)s',
  'Password: required\nInvalid password: mismatch\nEnter password: Sorry, try again.\nfirst_pass = compile\nPWD=/home/ann',
  `"password": "Password", "password": "Passwort", password: 'must be longer', forgotPassword: 'Vergessen'`,
  `RESET_PASSWORD = 'reset-link', password: 'auth/wrong-password', existingSecret: shoptls\nSECRET_KEY=YOURSECRETKEY`,
])('code, hashes and placeholders stay: %j', (text) => expect(masker.mask(text)).toBe(text));

test.each([
  ['as it is', KEY],
  ['in JSON', JSON.stringify({ key: KEY })],
  ['in a diff', KEY.replace(/^/gm, '+')],
  ['with line numbers and CRLF', KEY.replace(/^/gm, '12\t').replaceAll('\n', '\r\n')],
  ['without its start', KEY.slice(KEY.indexOf('\n') + 1).replace(/^/gm, '  ')],
  ['without its end', KEY.slice(0, KEY.indexOf('-----END'))],
])("a private key's body is masked %s, line by line", (_, text) => {
  const masked = masker.mask(text);
  for (const line of KEY.split('\n').slice(1, -2)) expect(masked).not.toContain(line.slice(-20));
  expect(masked.split('\n')).toHaveLength(text.split('\n').length);
  expect(masker.restore(masked, text)).toBe(text);
});

function stream(chunks) {
  const seen = { kept: '', live: '' };
  const live = new LiveOutput((text) => (seen.live += text));
  const output = new CommandOutput(masker, (text) => {
    seen.kept += text;
    live.add(text);
  });
  for (const chunk of chunks) {
    output.write(chunk);
    if (!live.isFull) live.preview(output.unfinishedLine());
  }
  output.end();
  return seen;
}

test('no cut between chunks, and no colour code, lets a secret through, live or kept', () => {
  const plain = `a ${PHRASE} b ${GITHUB}\n${KEY}amqp://app:s3cr3tpw@mq hunter2\npassword: lantern4077\nDB_PASS=letmein\npassword: "purple monkey dish"`;
  const bytes = Buffer.from(
    plain.replace('horse', '\x1b[1mhorse\x1b[0m').replace('ghp_', '\x1b[31mghp_\x1b[m'),
  );
  const pieces = [
    'correct',
    GITHUB.slice(4, 8),
    KEY.split('\n')[2].slice(0, 8),
    's3cr',
    'hunter',
    'lant',
    'letm',
    'purp',
    'monk',
  ];
  const check = (cuts) => {
    const ends = [...cuts.toSorted((a, b) => a - b), bytes.length];
    const { kept, live } = stream(ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end)));
    expect(kept).toBe(masker.mask(plain));
    expect(pieces.filter((piece) => live.includes(piece))).toEqual([]);
  };
  check([...bytes.keys()]);
  fc.assert(fc.property(fc.array(fc.nat(bytes.length)), check), { seed: 1 });
});

test('a line without an end is masked as it goes', () => {
  const text = `${GITHUB} 😀 ${PHRASE}, `.repeat(6000);
  const bytes = Buffer.from(text);
  const chunks = Array.from({ length: 12 }, (_, index) =>
    bytes.subarray(index * 50_001, (index + 1) * 50_001),
  );
  expect(stream(chunks).kept === masker.mask(text)).toBe(true);
});

test("a mask isn't put back where its secret is missing, or might be another", () => {
  expect(() => masker.restore('[masked:PIN]', 'no pin')).toThrow("this file doesn't hold");
  const forms = `${PHRASE} ${encodeURIComponent(PHRASE)}`;
  expect(() => masker.restore('[masked:PHRASE]', forms)).toThrow('several secrets');
  expect(masker.restore('see [masked:NAME]', 'about [masked:NAME]')).toBe('see [masked:NAME]');
});

test.each([
  ['postgres://app:first1pw@db/a', 'postgres://app:other2pw@db/a'],
  ['TOKEN=abc12345', 'TOKEN=def67890'],
  ['password: x1y2z3w4', 'password: q9r8s7t6'],
  ['pin hunter2', 'pin gatherer'],
])('two secrets with one name are never taken for each other: %s', (one, other) => {
  const both = masker.with([{ name: 'PIN', value: 'gatherer' }]);
  expect(both.restore(both.mask(`${other}\n${one}`), `${one}\n${other}`)).toBe(`${other}\n${one}`);
  expect(() => both.restore(both.mask(one), other)).toThrow("this file doesn't hold");
});

test('no line of a private key shows, whatever it begins with and however short the last is', () => {
  const shown = [];
  for (let seed = 0; seed < 1500; seed++) {
    const key = madeUpKey(241 + (seed % 6), seed);
    const lines = key.split('\n').slice(1, -2);
    for (const text of [key, key.split('\n').slice(2).join('\n')])
      shown.push(
        ...masker
          .mask(text)
          .split('\n')
          .filter((line) => lines.includes(line)),
      );
  }
  expect(shown).toEqual([]);
});
