// Work that many events ask for.

/** However often the result is called, `work` runs once at a time, with a pause after it. */
export function oneAtATime(pauseMs, work) {
  let running = false;
  let asked = false;
  return async () => {
    asked = true;
    if (running) return;
    running = true;
    while (asked) {
      asked = false;
      await work();
      await new Promise((resolve) => setTimeout(resolve, pauseMs));
    }
    running = false;
  };
}
