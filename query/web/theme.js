// Light or dark: the system's choice, until the user makes the other one.

import {iconButton} from './controls.js';

const STORAGE_KEY = 'fleetprof.theme';

/** @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    // The browser forbids storage, so the choice lasts until the page is closed.
  }
}

export function themeButton() {
  const {dataset} = document.documentElement;
  withStorage((storage) => {
    dataset.theme = storage.getItem(STORAGE_KEY) ?? '';
  });
  return iconButton('theme', 'Switch between light and dark', () => {
    const other = matchMedia('(prefers-color-scheme: dark)').matches ? 'light' : 'dark';
    dataset.theme = dataset.theme === other ? '' : other;
    withStorage((storage) => storage.setItem(STORAGE_KEY, dataset.theme ?? ''));
  });
}
