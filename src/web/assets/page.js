// @ts-check
// The script of all three pages. The server renders every piece of HTML. This fetches those pieces
// with the session's secret, keeps them fresh, and keeps what the user is typing.
//
// An element's `data-` attributes, with those of its ancestors, are the fields of its requests.

const PULSE_MILLISECONDS = 1500
const VIEWS = /** @type {Record<string, string>} */ ({ '/': 'jobs', '/night': 'night', '/job': 'job' })
const IMAGE_TYPES = /** @type {Record<string, string>} */ ({ png: 'png', jpg: 'jpeg', jpeg: 'jpeg', gif: 'gif', webp: 'webp' })

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
const all = (selector, within = document) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)])
/** @type {(selector: string, within?: ParentNode) => HTMLElement} */
const one = (selector, within = document) => /** @type {HTMLElement} */ (within.querySelector(selector))
/** @type {(element: Element, selector: string) => HTMLElement} */
const around = (element, selector) => /** @type {HTMLElement} */ (element.closest(selector))
/** @type {(element: HTMLElement) => HTMLInputElement} */
const asField = (element) => /** @type {HTMLInputElement} */ (element)

// Requests

/** @param {HTMLElement | null} element @returns {Record<string, string>} */
function fieldsOf(element) {
  return element ? Object.assign(fieldsOf(element.parentElement), element.dataset) : {}
}

/** @param {string} path @param {RequestInit} options @param {string} key */
async function request(path, options = {}, key = localStorage.secret) {
  const response = await fetch(path, { ...options, headers: { authorization: `Bearer ${key}` } }).catch(() => {
    throw new Error('The server has stopped. Start it with: git agent board --web. What you have typed is kept.')
  })
  if (response.status === 401) {
    throw new Error('This browser is not signed in. Open the address that the server printed, or press Enter there for a new one.')
  }
  if (!response.ok) throw new Error(await response.text())
  return response
}

/** @param {string} view @param {Record<string, string>} fields */
async function fetchView(view, fields) {
  const template = document.createElement('template')
  template.innerHTML = await (await request(`/view/${view}?${new URLSearchParams(fields)}`)).text()
  return template.content
}

/** @param {unknown} error */
function showTrouble(error) {
  one('#trouble').textContent = error instanceof Error ? error.message : ''
  one('#trouble').hidden = !error
}

// Content that is fetched when it comes into view

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) continue
    watcher.unobserve(target)
    load(/** @type {HTMLElement} */ (target))
  }
}, { rootMargin: '800px' })

/** @param {HTMLElement} placeholder */
async function load(placeholder, view = placeholder.dataset.load ?? '') {
  try {
    if (placeholder.dataset.evidence) return await loadEvidence(placeholder, placeholder.dataset.evidence)
    const content = await fetchView(view, { ...fieldsOf(placeholder), split: String(localStorage.split === 'true') })
    const parent = placeholder.parentElement
    placeholder.replaceWith(content)
    if (parent) prepare(parent)
  } catch (error) {
    (placeholder.firstElementChild ?? placeholder).textContent = String(error)
  }
}

/** Only pictures that can hold no script are shown as pictures. SVG and HTML are shown as text.
 * @param {HTMLElement} place @param {string} name */
async function loadEvidence(place, name) {
  const blob = await (await request(`/evidence?${new URLSearchParams({ id: fieldsOf(place).id, name })}`)).blob()
  const type = IMAGE_TYPES[name.toLowerCase().split('.').pop() ?? '']
  const image = () => Object.assign(new Image(), { alt: name, src: URL.createObjectURL(new Blob([blob], { type: `image/${type}` })) })
  const text = async () => Object.assign(document.createElement('pre'), { tabIndex: 0, textContent: await blob.slice(0, 100_000).text() })
  place.replaceChildren(type ? image() : await text())
}

/** Gives new content its drafts, its marks and its lazy parts. @param {HTMLElement} root */
function prepare(root) {
  for (const box of all('[data-seen]', root)) {
    if (localStorage[seenKey(box)] && !asField(box).checked) markSeen(box, true)
  }
  if (root.matches('tbody')) reopenComments(root)
  for (const field of all('[data-draft]', root)) {
    const draft = localStorage[`draft ${field.dataset.draft}`]
    if (draft && asField(field).value !== draft) {
      asField(field).value = draft
      field.closest('details')?.setAttribute('open', '')
    }
  }
  for (const lazy of all('[data-load], [data-evidence]:empty', root)) watcher.observe(lazy)
}

// Keeping the page fresh

let version = ''
/** The HTML that each live region was last given. @type {Map<string | undefined, string>} */
const rendered = new Map()

async function refresh() {
  const main = one('main')
  const shown = main.querySelector('[data-shown]')?.getAttribute('data-shown')
  const fields = { ...Object.fromEntries(new URLSearchParams(location.search)), ...(shown && { shown }) }
  const content = await fetchView(VIEWS[location.pathname], fields)
  const isFirst = !main.firstElementChild
  for (const region of all('[data-live]', content)) {
    const isSame = rendered.get(region.dataset.live) === region.innerHTML
    rendered.set(region.dataset.live, region.innerHTML)
    const old = main.querySelector(`[data-live="${region.dataset.live}"]`)
    if (old && !isSame) replaceRegion(/** @type {HTMLElement} */ (old), region)
  }
  if (isFirst) {
    main.replaceChildren(content)
    document.title = `${one('h1').textContent} · git agent`
    prepare(main)
  }
}

/** Replaces a region, and keeps what is open, the focus and the caret. @param {HTMLElement} old @param {HTMLElement} region */
function replaceRegion(old, region) {
  /** @type {(element: HTMLElement) => string} */
  const identity = (element) => [element.tagName, element.id, element.dataset.draft, element.getAttribute('value'), fieldsOf(element).id].join()
  const focused = asField(/** @type {HTMLElement} */ (document.activeElement))
  const focus = old.contains(focused) && identity(focused)
  const { selectionStart, selectionEnd } = focused
  const open = all('details[open]', old).map((details) => details.id)
  old.replaceWith(region)
  for (const details of all('details', region)) details.toggleAttribute('open', open.includes(details.id))
  prepare(region)
  const same = all('a, button, textarea, summary', region).find((element) => identity(element) === focus)
  same?.focus({ preventScroll: true })
  if (same?.dataset.draft) asField(same).setSelectionRange(selectionStart, selectionEnd)
}

async function pulse() {
  try {
    const news = await (await request('/pulse')).json()
    showActions(news.actions)
    if (news.version !== version) await refresh()
    version = news.version
    showTrouble(null)
  } catch (error) {
    showTrouble(error)
  }
}

/** @param {string} html */
function showActions(html) {
  if (rendered.get('actions') === html) return
  rendered.set('actions', html)
  one('#actions').innerHTML = html
  for (const toast of all('[data-toast]')) {
    if ((localStorage.dismissed ?? '').includes(toast.dataset.toast)) toast.remove()
    else if (toast.matches('.done')) setTimeout(() => dismiss(toast), 6000)
  }
}

/** @param {HTMLElement} toast */
function dismiss(toast) {
  localStorage.dismissed = `${toast.dataset.toast} ${localStorage.dismissed ?? ''}`.slice(0, 1000)
  toast.remove()
}

// Comments and marks on files

/** @type {(box: HTMLElement) => string} */
const seenKey = (box) => ['seen', fieldsOf(box).id, fieldsOf(box).name, fieldsOf(box).new].join(' ')
/** @type {(element: HTMLElement) => string} */
const commentKey = (element) => `comment ${JSON.stringify([fieldsOf(element).id, fieldsOf(element).name])}`

/** @param {HTMLElement} box @param {boolean} isSeen */
function markSeen(box, isSeen) {
  asField(box).checked = isSeen
  one('details', around(box, '.file')).toggleAttribute('open', !isSeen)
  if (isSeen) localStorage[seenKey(box)] = 'true'
  else delete localStorage[seenKey(box)]
}

/** Opens a form below a row, for a comment on the lines from `first` to `last`.
 * @param {HTMLElement} row @param {number} first @param {number} last */
function openComment(row, first, last) {
  const key = `${commentKey(row)} ${first} ${last}`
  const existing = all('[data-draft]', around(row, 'tbody')).find((field) => field.dataset.draft === key)
  if (existing) return existing
  const aside = one('tr', /** @type {DocumentFragment} */ (/** @type {HTMLTemplateElement} */ (one('#comment')).content.cloneNode(true)))
  Object.assign(aside.dataset, { first, last })
  one('label span', aside).textContent = first === last ? `On line ${last}` : `On lines ${first} to ${last}`
  one('textarea', aside).dataset.draft = key
  row.after(aside)
  return one('textarea', aside)
}

/** Opens the comments on a file that were typed and not sent. @param {HTMLElement} rows */
function reopenComments(rows) {
  const prefix = `draft ${commentKey(rows)} `
  for (const key of Object.keys(localStorage).filter((key) => key.startsWith(prefix))) {
    const [first, last] = key.slice(prefix.length).split(' ').map(Number)
    const button = all('[data-do="comment"]', rows).find((button) => Number(button.textContent) === last)
    openComment(button ? around(button, 'tr') : one('tr', rows), first, last)
  }
}

/** @param {HTMLElement} form */
function forgetDrafts(form) {
  for (const { dataset: { draft } } of all('[data-draft]', form)) {
    delete localStorage[`draft ${draft}`]
    // A refresh may have replaced the form meanwhile.
    for (const field of all('[data-draft]')) if (field.dataset.draft === draft) asField(field).value = ''
  }
}

/** Fetches a file's diff again. @param {HTMLElement} rows */
function reloadDiff(rows) {
  const placeholder = document.createElement('tr')
  placeholder.dataset.load = 'diff'
  placeholder.append(Object.assign(document.createElement('td'), { className: 'pending' }))
  rows.replaceChildren(placeholder)
  watcher.observe(placeholder)
}

// Buttons, forms and keys

/** @type {Record<string, (button: HTMLElement, event: MouseEvent) => void>} */
const COMMANDS = {
  help: () => /** @type {HTMLDialogElement} */ (one('#help')).showModal(),
  close: () => /** @type {HTMLDialogElement} */ (one('#help')).close(),
  dismiss: (button) => dismiss(around(button, '.toast')),
  expand: (button) => load(around(button, 'tr'), 'diff'),
  theme() {
    const root = document.documentElement
    const isDark = root.className ? root.className === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches
    root.className = localStorage.theme = isDark ? 'light' : 'dark'
  },
  split() {
    localStorage.split = localStorage.split !== 'true'
    all('.diff tbody').forEach(reloadDiff)
  },
  comment(button, event) {
    const line = Number(button.textContent)
    const earlier = event.shiftKey ? all('tr[data-first]', around(button, 'tbody')).pop() : undefined
    const start = Number(earlier?.dataset.first ?? line)
    const typed = earlier ? asField(one('textarea', earlier)).value : ''
    if (earlier) COMMANDS.discard(earlier, event)
    const field = asField(openComment(around(button, 'tr'), Math.min(start, line), Math.max(start, line)))
    if (typed) localStorage[`draft ${field.dataset.draft}`] = field.value = typed
    field.focus()
  },
  discard(button) {
    forgetDrafts(around(button, 'tr'))
    around(button, 'tr').remove()
  },
}

document.addEventListener('click', (event) => {
  const button = around(/** @type {Element} */ (event.target), '[data-do]')
  if (button) COMMANDS[button.dataset.do ?? ''](button, event)
})

document.addEventListener('input', (event) => {
  const field = asField(/** @type {HTMLElement} */ (event.target))
  if ('seen' in field.dataset) markSeen(field, field.checked)
  else if (field.dataset.draft && field.value) localStorage[`draft ${field.dataset.draft}`] = field.value
  else delete localStorage[`draft ${field.dataset.draft}`]
})

document.addEventListener('submit', async (event) => {
  event.preventDefault()
  const form = /** @type {HTMLFormElement} */ (event.target)
  const button = /** @type {HTMLButtonElement} */ (event.submitter)
  const fields = { ...fieldsOf(form), ...Object.fromEntries(new FormData(form)), action: button.value }
  if (button.dataset.confirm && !confirm(button.dataset.confirm)) return
  button.disabled = true
  setTimeout(pulse, 200)
  try {
    const { ok } = await (await request('/act', { method: 'POST', body: JSON.stringify(fields) })).json()
    if (ok) forgetDrafts(form)
    if (ok && button.value === 'reword') location.reload()
    if (ok && button.value === 'comment') reloadDiff(around(form, 'tbody'))
    if (ok && ['merge', 'drop', 'approve-plan'].includes(button.value)) return location.assign('/')
    version = ''
    await pulse()
  } catch (error) {
    showTrouble(error)
  } finally {
    button.disabled = false
  }
})

/** Moves the focus to the next or previous element that matches. @param {string} selector @param {boolean} isForward */
function moveFocus(selector, isForward) {
  // A dialog that has just closed keeps the focus until the next frame.
  const here = document.activeElement?.checkVisibility() ? document.activeElement : document.body
  const side = isForward ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING
  const candidates = all(selector).filter((element) => here.compareDocumentPosition(element) & side && element.checkVisibility())
  candidates.at(isForward ? 0 : -1)?.focus()
}

document.addEventListener('keydown', (event) => {
  const target = /** @type {HTMLElement} */ (event.target)
  if (target.matches('textarea, input:not([type=checkbox])')) {
    if (event.key === 'Escape') target.blur()
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) one('button', around(target, 'form')).click()
    return
  }
  if (event.ctrlKey || event.metaKey || event.altKey || target.closest('dialog[open]')) return
  const file = around(target, '.file')
  const control = all('[data-key]').find((element) => element.dataset.key === event.key)
  if (event.key === 'j' || event.key === 'k') {
    moveFocus('[data-stop]', event.key === 'j')
  } else if (file && (event.key === 'ArrowDown' || event.key === 'ArrowUp')) {
    moveFocus('.file summary, .diff [data-do="comment"], .diff [data-do="expand"]', event.key === 'ArrowDown')
  } else if (file && event.key === 'v') {
    one('[data-seen]', file).click()
    one('summary', file).focus()
  } else if (control?.matches('textarea')) {
    control.closest('details')?.setAttribute('open', '')
    control.focus()
  } else if (control) {
    control.click()
  } else {
    return
  }
  event.preventDefault()
})

// Start

/** Exchanges the token in the address for the secret. A used token leaves the secret as it was. */
async function signIn() {
  const token = location.hash.slice(1)
  if (!token) return
  history.replaceState(null, '', location.pathname + location.search)
  const response = await request('/session', { method: 'POST' }, token).catch(() => null)
  if (response) localStorage.secret = await response.text()
}

document.documentElement.className = localStorage.theme ?? ''
document.querySelector(`nav [href="${location.pathname}"]`)?.setAttribute('aria-current', 'page')
addEventListener('hashchange', signIn)
await signIn()
for (;;) {
  if (!document.hidden || !version) await pulse()
  await new Promise((resolve) => setTimeout(resolve, PULSE_MILLISECONDS))
}

export {}
