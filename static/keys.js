/** The key that was meant. AZERTY's digits and an Arabic or Cyrillic layout's letters go by their position. */
export function keyOf({ key, code }) {
  const [, digit, letter] = code.match(/^Digit(\d)$|^Key(\w)$/) ?? [];
  return (digit ?? (letter && /[^ -~]/.test(key) ? letter : key)).toLowerCase();
}
