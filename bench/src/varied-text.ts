const VOCABULARY_SIZE = 20_000;
const LETTERS = 'eeeetttaaaoooiiinnnsssrrhhllddcumfpgwybvkxjqz';

/** Makes the same texts on every run. Word frequencies fall off as in prose, so they compress and index alike. */
export function createTextSource(seed = 1): (bytes?: number) => string {
  let state = seed;
  const random = (): number => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
  const letter = (): string => LETTERS.charAt(Math.floor(random() * LETTERS.length));
  const words = Array.from({ length: VOCABULARY_SIZE }, (_, rank) =>
    Array.from({ length: 2 + Math.floor(Math.log10(rank + 1) + random() * 4) }, letter).join(''),
  );
  return (bytes = 1024) => {
    let text = '';
    while (text.length < bytes) text += `${words[Math.floor(VOCABULARY_SIZE ** random()) - 1]} `;
    return text.slice(0, bytes);
  };
}
