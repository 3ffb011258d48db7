// The results of `uroce conform`: each check opens to its rule, its story and its frames.
'use strict';

const tones = {pass: 'good', fail: 'bad', skip: 'unknown'};

function checkDetails(check) {
  const frames = check.frames.map(frame =>
    `${frame.time_us.toFixed(1).padStart(10)} µs  ${frame.sent ? 'sent    ' : 'received'}  ${frame.summary}`);
  const failure = check.verdict === 'fail' ? [['Expected', check.expected], ['Came', check.came]] : [];
  const known = [['Note', check.note], ['PSN that the story calls 0', check.first_psn?.toString()],
                 ['Capture', check.capture], ['Defined at', check.origin]].filter(([, value]) => value != null);
  return Object.assign(
    element('details', element('summary', element(`span.${tones[check.verdict]}`, check.verdict), ` ${check.name}`),
            element('p', check.rule), facts([...failure, ...known]), element('pre', check.story.join('\n')),
            frames.length > 0 && element('pre', frames.join('\n'))),
    {open: check.verdict === 'fail'});
}

function checksCard(title, isListed) {
  const checks = data.checks.filter(isListed);
  return checks.length > 0 && card(title, null, checks.map(checkDetails));
}

const hasPassed = role => check => check.verdict === 'pass' && check.role === role;
showPage(element('div.row', element('h1', document.title), badge(data.ok ? 'good' : 'bad', data.ok ? 'Passed' : 'Failed')),
         data.error && notice('bad', `The run ended early: ${data.error}`),
         tiles([['Passed', data.passed], ['Failed', data.failed], ['Skipped', data.skipped]]),
         checksCard('Failed', check => check.verdict === 'fail'), checksCard('The responder', hasPassed('responder')),
         checksCard('The requester', hasPassed('requester')), checksCard('Skipped', check => check.verdict === 'skip'));
