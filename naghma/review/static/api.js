// Requests to the server. Each gives its JSON, or throws an Error whose message is fit to show.

const TIMEOUT_MS = 60_000;
// A decision carries an id, so sending it again after a lost reply does not record it twice.
const POST_TIMEOUTS_MS = [5_000, TIMEOUT_MS];

export class NoAnswer extends Error {
  constructor() {
    super("the server does not answer; if it has stopped, start `naghma review` again");
  }
}

export function url(path, query) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined && value !== "");
  return `${path}?${new URLSearchParams(given)}`;
}

async function send(address, options, timeoutMs) {
  let response;
  let text;
  try {
    response = await fetch(address, { ...options, signal: AbortSignal.timeout(timeoutMs) });
    text = await response.text();
  } catch {
    throw new NoAnswer();
  }
  if (!response.ok) throw new Error(text);
  return JSON.parse(text);
}

export const get = (path, query, timeoutMs = TIMEOUT_MS) => send(url(path, query), {}, timeoutMs);

export async function post(path, body) {
  for (const timeoutMs of POST_TIMEOUTS_MS) {
    try {
      return await send(path, { method: "POST", body: JSON.stringify(body) }, timeoutMs);
    } catch (error) {
      if (!(error instanceof NoAnswer)) throw error;
    }
  }
  throw new NoAnswer();
}
