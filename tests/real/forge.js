// A stand-in for GitHub on loopback. GraphQL is executed against GitHub's published schema, so a query
// that the schema refuses fails, and a reply can hold nothing that GitHub's could not.
//
// usage: node forge.js STATE.json      Prints its port, then serves.
//
// The file is read for each request and written after it, so a test can look at it and change it.
// Connections have two nodes a page. `trouble` is null, "down" or "limited".
const fs = require('fs')
const http = require('http')
const { buildClientSchema, graphqlSync } = require('graphql')

const published = require.resolve('graphql').replace(/node_modules\/graphql\/.*/, 'node_modules/@octokit/graphql-schema/schema.json')
const schema = buildClientSchema(JSON.parse(fs.readFileSync(published)), { assumeValid: true })
const file = process.argv[2]

const page = (nodes) => ({ first, last, after }) => {
  if (!((first ?? last) <= 100)) throw new Error('A connection needs first or last, of at most 100')
  const start = last ? Math.max(0, nodes.length - last) : Number(after ?? 0)
  const end = last ? nodes.length : start + Math.min(first, 2)
  return { nodes: nodes.slice(start, end), totalCount: nodes.length, pageInfo: { hasNextPage: end < nodes.length, endCursor: String(end) } }
}

function pullRequest(pull) {
  const statusCheckRollup = { contexts: page(pull.checks) }
  return {
    ...pull,
    baseRef: pull.baseIsDeleted ? null : { name: pull.baseRefName },
    comments: page(pull.comments),
    reviews: page(pull.reviews),
    reviewThreads: page(pull.threads.map((thread) => ({ ...thread, comments: page(thread.comments) }))),
    commits: page(pull.tip ? [{ commit: { oid: pull.tip, statusCheckRollup } }] : []),
  }
}

const issue = (found) => found && { ...found, userContentEdits: page(found.edits), timelineItems: page(found.events) }

function ownComment(state, body) {
  const author = { __typename: 'User', login: 'tester' }
  return { id: `own${++state.posts}`, body, author, state: 'SUBMITTED', diffHunk: '', isMinimized: false, viewerDidAuthor: true }
}

function root(state) {
  return {
    viewer: { login: 'tester' },
    repository: ({ owner, name }) => {
      const issues = state.issues.filter((issue) => issue.owner === owner)
      return {
        id: owner, name, owner: { __typename: 'User', id: owner, login: owner }, viewerPermission: 'WRITE',
        databaseId: 1, url: `http://github.localhost/${owner}/${name}`, sshUrl: `git@github.localhost:${owner}/${name}.git`,
        isPrivate: true, hasIssuesEnabled: true, hasWikiEnabled: false, defaultBranchRef: { name: 'main' },
        mergeCommitAllowed: true, rebaseMergeAllowed: true, squashMergeAllowed: true,
        pullRequest: ({ number }) => pullRequest(state.pulls[number - 1]),
        pullRequests: (args) => page(state.pulls.filter((pull) => pull.repositoryId === owner &&
          pull.branch === args.headRefName && (args.states ?? [pull.state]).includes(pull.state)).map(pullRequest))(args),
        issue: ({ number }) => issue(issues.find((issue) => issue.number === number)),
        issues: (args) => page(issues.filter((issue) => issue.label === args.labels[0]).map(issue))(args),
      }
    },
    createPullRequest: ({ input }) => {
      if (input.draft && state.refusesDrafts) throw new Error('Draft pull requests are not supported in this repository.')
      const [branch, fork] = input.headRefName.split(':').reverse()
      const number = state.pulls.length + 1
      const login = fork ?? input.repositoryId
      state.pulls.push({
        ...input, id: `P${number}`, number, url: `http://github.localhost/${input.repositoryId}/project/pull/${number}`,
        branch, state: 'OPEN', isCrossRepository: Boolean(fork), headRepositoryOwner: { __typename: 'User', id: login, login },
        comments: [], reviews: [], threads: [], checks: [],
      })
      return { pullRequest: pullRequest(state.pulls.at(-1)) }
    },
    addPullRequestReviewThreadReply: ({ input }) => {
      const thread = state.pulls.flatMap((pull) => pull.threads).find((thread) => thread.id === input.pullRequestReviewThreadId)
      thread.comments.push(ownComment(state, input.body))
      return { comment: thread.comments.at(-1) }
    },
  }
}

function answer(state, path, request) {
  let found
  if (state.trouble === 'down') return [502, { message: 'Server Error' }]
  if (state.trouble === 'limited') return [200, { errors: [{ type: 'RATE_LIMITED', message: 'API rate limit exceeded' }] }]
  if (path.endsWith('/graphql')) {
    const reply = graphqlSync({ schema, source: request.query, rootValue: root(state), variableValues: request.variables })
    if (reply.errors) state.errors.push(...reply.errors.map(String))
    return [200, reply]
  }
  if ((found = path.match(/\/collaborators\/(.+)\/permission$/))) {
    if (found[1] === 'hidden') return [403, { message: 'Must have push access to view collaborator permission.' }]
    return [200, { permission: state.writers.includes(found[1]) ? 'write' : 'read' }]
  }
  if ((found = path.match(/\/pulls\/(\d+)$/))) {
    const pull = state.pulls[found[1] - 1]
    Object.assign(pull, { body: request.body ?? pull.body, baseRefName: request.base ?? pull.baseRefName })
    return [200, { body: pull.body, base: { ref: pull.baseRefName } }]
  }
  if ((found = path.match(/\/issues\/(\d+)\/comments$/))) {
    state.pulls[found[1] - 1].comments.push(ownComment(state, request.body))
    return [201, {}]
  }
  if ((found = path.match(/\/actions\/jobs\/(\d+)\/logs$/)) && state.logs[found[1]]) return [200, state.logs[found[1]]]
  return [404, { message: 'Not Found' }]
}

const server = http.createServer(async (request, response) => {
  const body = Buffer.concat(await request.toArray()).toString()
  const state = { pulls: [], issues: [], writers: [], logs: {}, errors: [], posts: 0, ...JSON.parse(fs.readFileSync(file)) }
  const [status, reply] = answer(state, request.url, JSON.parse(body || '{}'))
  fs.writeFileSync(file, JSON.stringify(state))
  const isText = typeof reply === 'string'
  response.writeHead(status, { 'content-type': isText ? 'text/plain' : 'application/json' })
  response.end(isText ? reply : JSON.stringify(reply))
})
server.listen(0, '127.0.0.1', () => console.log(server.address().port))
