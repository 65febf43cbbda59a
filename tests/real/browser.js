// The steps of browser.sh. Any error in the console, any alert and any finding of axe fails them.
const assert = require('assert')
const { execSync, spawn } = require('child_process')
const { once } = require('events')
const axe = require('axe-core')
const { chromium } = require('playwright-core')

const sh = (command) => execSync(command, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] })
const job = (id) => JSON.parse(sh(`git agent show ${id} --json`))

async function serve(...args) {
  const server = spawn('git-agent', args, { stdio: ['ignore', 'pipe', 'inherit'] })
  const [line] = await once(server.stdout, 'data')
  return [server, String(line).trim()]
}

async function main() {
  const browser = await chromium.launch({ executablePath: '/usr/bin/chromium', args: ['--no-sandbox'] })
  const context = await browser.newContext()
  let errors = []
  async function open(address) {
    const opened = await context.newPage()
    opened.on('console', (message) => message.type() === 'error' && errors.push(message.text()))
    opened.on('pageerror', (error) => errors.push(String(error)))
    opened.on('dialog', (dialog) => { if (dialog.type() !== 'confirm') errors.push('an alert'); return dialog.accept() })
    await opened.goto(address)
    return opened
  }
  const see = (text) => page.getByText(text).first().waitFor()
  const click = (name) => page.getByRole('button', { name, exact: true }).first().click()
  async function press(...keys) { for (const key of keys) await page.keyboard.press(key) }
  async function isAccessible() {
    await page.evaluate(axe.source)
    for (const [colorScheme, width] of [['light', 1920], ['dark', 390]]) {
      await page.emulateMedia({ colorScheme })
      await page.setViewportSize({ width, height: 900 })
      const { violations } = await page.evaluate('axe.run()')
      assert.deepEqual(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`), [])
      assert(await page.evaluate('document.documentElement.scrollWidth <= innerWidth'), `${page.url()} scrolls sideways`)
    }
    await page.setViewportSize({ width: 1280, height: 900 })
  }

  // An empty project says how to start, and a job added there comes in by itself.
  let [server, address] = await serve('board', '--web')
  const { origin } = new URL(address)
  let page = await open(address)
  await see('Write a task below')
  await isAccessible()
  assert.equal(page.url(), `${origin}/night`)
  await page.getByLabel('Task').fill('Raise the timeouts')
  await page.getByLabel('Name').fill('main-job')
  await click('Add and run')
  await page.locator('.lane', { hasText: 'main-job' }).getByText('ready').waitFor()

  // What is being typed survives updates, and a restart of the server.
  await page.getByLabel('Task').fill('Half a thou')
  sh(`git agent run asks held huge -m task; git agent run markup -m '<i onmouseover=alert(5)>Task</i>'; true`)
  await page.locator('.lane', { hasText: 'markup' }).getByText('ready').waitFor()
  await page.keyboard.type('ght')
  await isAccessible()
  assert.deepEqual(errors, [])
  server.kill()
  await see('The server has stopped')
  await page.close()
  ;[server, address] = await serve('review', '--web')
  errors = []
  page = await open(address)
  await see('Ready to land')
  assert.equal(await page.getByLabel('Task').inputValue(), 'Half a thought')
  await isAccessible()

  // An answer, typed in a part of the page that changes meanwhile.
  await page.getByLabel('Your answer').fill('Bl')
  sh('git agent add late -m task')
  await see('late')
  await page.keyboard.type('ue')
  await press('Control+Enter')
  await page.getByLabel('Your answer').waitFor({ state: 'detached' })
  sh('git agent wait asks')
  assert.equal(job('asks').follow_ups[0].text, 'Blue')

  // A review from the keyboard: source first, a lock file folded, a comment on a range.
  await page.goto(`${origin}/job?id=main-job`)
  await see('value_21')
  assert.deepEqual(await page.locator('.file summary code').allTextContents(), ['app.py', 'NOTES.md', 'uv.lock'])
  assert.equal(await page.locator('.file details[open]').count(), 2)
  assert(await page.locator('.code .constant').count())
  await press('?')
  await see('Next or previous job or file')
  await press('Escape', 'j', ...Array(5).fill('ArrowDown'), 'Enter', 'Escape')
  await page.getByLabel('Comment on line 21').focus()
  await press('Shift+Enter')
  await page.getByLabel('On lines 20 to 21').fill('Why these?')
  await page.reload()
  assert.equal(await page.getByLabel('On lines 20 to 21').inputValue(), 'Why these?')
  await isAccessible()
  await click('Send to its agent')
  await see('you, still open')
  assert.match(job('main-job').follow_ups[0].text, /^At app.py:21:[^]*On lines 20 to 21: Why these\?$/)
  await click('Show 16 unchanged lines')
  await see('value_1 =')
  await press('u')
  await page.locator('tr.split').first().waitFor()
  await isAccessible()
  await press('u', 'j', 'v')
  assert.equal(await page.getByLabel('Seen').first().isChecked(), true)

  // A decision holds only for the commit that was shown.
  sh('git agent run main-job')
  await see('The job has changed since this page was opened')
  await click('Merge')
  await page.locator('.toast.failed').waitFor()
  assert.equal(job('main-job').state, 'ready')
  await page.getByText('Show it as it is now').click()
  await see('1 file changed since your last look')
  await see('Because of the timeout.')
  await page.getByText('Commit message').click()
  await page.getByLabel('For a squash').fill('Raise two timeouts')
  await Promise.all([page.waitForEvent('load'), click('Save')])

  // A long merge shows its progress, and goes on without the tab.
  sh('touch ~/slow; echo more >> README; git commit -qam More')
  await see('Because of the timeout.')
  await press('m')
  await page.locator('.toast.working', { hasText: 'check' }).waitFor()
  await page.close()
  page = await open(`${origin}/job?id=main-job`)
  await see('Merged main-job')
  sh('rm ~/slow; grep -q "import os" app.py')
  await click('Revert')
  await see('· reverted')
  sh('! grep -q "import os" app.py')

  // Whatever a job holds stays text.
  await page.goto(`${origin}/job?id=markup`)
  await page.getByText('Log of its agents').click()
  await page.locator('.log summary').first().click()
  for (const text of ['<i onmouseover=alert(5)>', '<b onclick=alert(3)>.html', 'onload="alert(4)"', '‹U+202E›hidden']) await see(text)
  await page.getByAltText('shot.png').waitFor()
  assert.equal(await page.locator('main :is(script, i, b, img[src=x], svg[onload])').count(), 0)
  await isAccessible()
  await press('x')
  await see('Dropped markup')
  await page.goto(`${origin}/job?id=markup`)
  await click('Restore')
  await see('Restored markup')

  // A huge change is loaded as it is scrolled to.
  await page.goto(`${origin}/job?id=huge`)
  await see('401 files')
  assert(await page.locator('.file').count() < 200)

  await page.goto(`${origin}/job?id=held`)
  await click('Approve')
  await page.getByRole('button', { name: 'Merge', exact: true }).waitFor()
  await press('g')
  await page.getByRole('button', { name: 'Merge all' }).click()
  await see('Merged held')
  assert.deepEqual(errors, [])

  // Another site can neither post to it nor read it, and a used address lets no other browser in.
  const other = require('http').createServer((_, response) => response.setHeader('content-type', 'text/html')
    .end(`<form method="post" enctype="text/plain" action="${origin}/act"><input name='{"action":"add","name":"forged","text":"' value='"}'><button>Go</button></form>`))
  await once(other.listen(0, '127.0.0.1'), 'listening')
  await page.goto(`http://127.0.0.1:${other.address().port}`)
  assert.equal(await page.evaluate(`fetch('${origin}/view/jobs').then(() => 'read', () => 'refused')`), 'refused')
  await click('Go')
  await see('only its own pages')
  sh('! git agent show forged')
  assert.deepEqual(await context.cookies(), [])
  page = await browser.newPage()
  await page.goto(address)
  await see('This browser is not signed in')
}

main().then(() => process.exit(0), (error) => { console.error(error); process.exit(1) })
