// Tells a password such as `correcthorse`, which looks like any word, from the code and prose that stand in such places.

/** `name`, `separator` and `value` in a row, with a little of the text on either side. */
export interface Assignment {
  readonly before: string;
  readonly name: string;
  readonly separator: string;
  readonly value: string;
  readonly isQuoted: boolean;
  readonly after: string;
}

const wordSet = (text: string): ReadonlySet<string> => new Set(text.trim().split(/\s+/));

/** What variables, types, labels, samples and messages about a password are made of. */
const STOCK_WORDS = wordSet(`
  password passwords passwd passphrase pass pwd pw secret secrets token tokens key keys apikey credential credentials creds
  auth hash hashed digest salt cipher encrypted decrypted encoded decoded plain plaintext cleartext raw
  string str text bytes bytearray buffer array number integer boolean bool object symbol char varchar any unknown never
  optional option null none nil true false type typing field column input output value values data param params arg args
  argument options config settings env environ environment variable result response answer entered prompt stdin file path
  keychain keyring vault candidate current previous stored saved given provided supplied expected actual generated random
  new old my the some a valid invalid correct incorrect wrong bad missing empty blank unset expired changed unchanged
  updated accepted rejected denied failed failure success error mismatch required ignored omitted removed filtered
  sensitive protected private public hidden masked redacted scrubbed enabled disabled always inherit include
  test testing fake dummy mock sample demo foo bar baz foobar something anything whatever todo tbd change me replace
  user username admin root login name id info client server api access app db database
  passwort kennwort wachtwoord contraseña lösenord salasana adgangskode passord пароль
`);
/** A value with spaces and one of these is a sentence. */
const SENTENCE_WORDS = wordSet(`
  a an the is are was be been must should can cannot not no do does to of for in on with or and if at this that your you
  please enter de la le el
`);
/** Before `password`, these name something about one, such as a label or a switch. */
const ABOUT_WORDS = wordSet(`
  show hide forgot forgotten reset change confirm repeat retype enter invalid wrong incorrect missing bad weak has is use
  require ask prompt existing on get set no with check validate verify update toggle
`);

const IS_PASSWORD = /(?:pass(?:word|wd|phrase)?|pwd)$/i;
/** Any other token may be a parser's. */
const IS_CREDENTIAL =
  /(?:secret|(?:api|secret|access)[_-]?key(?:_base)?|(?:api|auth|access|refresh|bearer|bot|admin|vault)[_-]?token)$/i;
const DECLARATION = /(?:\b(?:const|let|var|val|local|final|[Ss]tring) +|\b(?:self|this|cls)\.|[$@]|->)$/;
/** A YAML alias or tag, a format, an option, a constant, a marker to replace, or a row of one character. */
const NO_LITERAL = /^[*&!@%#+.:/~-]|^[A-Z\d]+(?:_[A-Z\d]+)+$|^__.*__$|^(.)\1*$|\.\.\.|[<>{}[\]()|`]/;
const LINE_END = /^(?:[ \t]*(?:$|[\r\n]|\\[rn])|[ \t]+#)/;

export function isPlainPassword(assignment: Assignment): boolean {
  const { before, name, separator, value, isQuoted, after } = assignment;
  const isVariable = separator === '=' && (name === name.toUpperCase() || before.endsWith('--'));
  const isPassword = IS_PASSWORD.test(name);
  if (!isPassword && !IS_CREDENTIAL.test(name) && !isVariable) return false;
  const [nameWords, words] = [wordsOf(name), wordsOf(value)];
  if (nameWords.some((word) => ABOUT_WORDS.has(word)) || NO_LITERAL.test(value)) return false;
  if (words.length === 0) return isPassword && /^\d+$/.test(value);
  if (words.every((word) => STOCK_WORDS.has(word))) return false;
  // As in `password: 'auth/wrong-password'`.
  if (!isVariable && words.includes(nameWords.at(-1) ?? '')) return false;

  if (isQuoted && !/^\\?["']/.test(after)) return false;
  if (value.includes(' '))
    return (
      (isVariable || (isPassword && /^[a-z]/.test(value))) && !words.some((word) => SENTENCE_WORDS.has(word))
    );
  // As in `secret: shop-tls`, which names one.
  if (!isPassword && !isVariable && /[-_.:/]/.test(value)) return false;
  if (isQuoted) return true;
  if (isVariable) return !after.startsWith(',');
  return isSetting(assignment, words);
}

/** Without quotes, `password: word` may also be code, where the word is a variable or a type. */
function isSetting({ before, separator, value, after }: Assignment, words: readonly string[]): boolean {
  if (DECLARATION.test(before)) return false;
  const isIdentifier = /^[\w$]+$/.test(value);
  if (isIdentifier && words.length > 1 && words.some(isCodeWord)) return false;
  // A connection string goes on after its password.
  return separator === '=' ? !after.startsWith(',') : LINE_END.test(after);
}

function isCodeWord(word: string): boolean {
  return STOCK_WORDS.has(word) && !['my', 'a', 'the', 'me', 'correct'].includes(word);
}

function wordsOf(text: string): string[] {
  return (text.match(/\p{Lu}+(?!\p{Ll})|\p{Lu}?\p{Ll}+/gu) ?? []).map((word) => word.toLowerCase());
}
