// Requests to the gateway. The token stays in this tab, and is never a cookie.

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
  forget: () => sessionStorage.removeItem("token"),
};

export class Unreachable extends Error {}

export async function request(path, query = {}, { headers, ...options } = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  const bytes = String.fromCharCode(...new TextEncoder().encode(token.get()));
  const response = await fetch(`api/${path}?${new URLSearchParams(given)}`, {
    ...options,
    headers: { Authorization: `Bearer ${bytes}`, ...headers },
  }).catch(() => {
    throw new Unreachable("The gateway does not answer. Try again when it is back.");
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("token-refused"));
  const refusal = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(refusal.error), { status: response.status });
}

export const get = async (path, query) => (await request(path, query)).json();

/** For what may not exist. */
export const find = (path, query) =>
  get(path, query).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

/** The first `count` rows of a paged list, and whether it has more. */
export async function firstRows(path, query, count) {
  const items = [];
  let before = null;
  do {
    const page = await get(path, { ...query, before, limit: Math.min(count - items.length, 500) });
    items.push(...page.items);
    before = page.next;
  } while (before !== null && items.length < count);
  return { items, more: before !== null };
}

/** A POST that changes nothing. */
export function ask(path, body) {
  const headers = { "Content-Type": "application/json" };
  return request(path, {}, { method: "POST", headers, body: JSON.stringify(body) });
}

export async function post(path, body = {}) {
  const response = await ask(path, body).finally(() => dispatchEvent(new Event("changed")));
  return response.status === 204 ? null : response.json();
}

export async function upload(file) {
  return (await request("attachments", { name: file.name }, { method: "POST", body: file })).json();
}

/** For a request's `id`: a second try with the same one is a duplicate. */
export const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
