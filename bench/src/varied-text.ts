const VOCABULARY_SIZE = 20_000;
const LETTERS = 'eeeetttaaaoooiiinnnsssrrhhllddcumfpgwybvkxjqz';

/**
 * Makes the same texts on every run: sentences, with a few paths and identifiers. Word frequencies fall off as in
 * prose, so they compress and index alike.
 */
export function createTextSource(seed = 1): (bytes?: number) => string {
  let state = seed;
  const random = (): number => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
  const letter = (): string => LETTERS.charAt(Math.floor(random() * LETTERS.length));
  const words = Array.from({ length: VOCABULARY_SIZE }, (_, rank) =>
    Array.from({ length: 2 + Math.floor(Math.log10(rank + 1) + random() * 4) }, letter).join(''),
  );
  const word = (): string => words[Math.floor(VOCABULARY_SIZE ** random()) - 1] ?? '';
  const nextWord = (): string => {
    const dice = random();
    if (dice < 0.01) return `${word()}/${word()}.ts`;
    if (dice < 0.03) return word() + capitalized(word());
    return dice < 0.1 ? `${word()},` : word();
  };
  const sentence = (): string =>
    `${capitalized(Array.from({ length: 5 + Math.floor(random() * 15) }, nextWord).join(' '))}. `;
  return (bytes = 1024) => {
    let text = '';
    while (text.length < bytes) text += sentence();
    return text.slice(0, bytes);
  };
}

function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
