// The sessions that share an id. Where the address leaves only one, it goes there.

import {linkTo, parameter, parameters} from './address.js';
import {get} from './api.js';
import {h} from './dom.js';
import {sessionName} from './format.js';
import {pageHead, pageTitle} from './layout.js';
import {Panel} from './panel.js';
import {SESSION_COLUMNS} from './session_list.js';
import {emptyState} from './states.js';
import {table} from './table.js';

const MOST_INSTANCES = 200;

/**
 * @param {import('./page.js').Page} page
 * @returns {View}
 */
export function instancesView(page) {
  const id = parameter('id');
  const panel = new Panel(page, 'Sessions of this name');

  function update() {
    // The list is in order of id and instance.
    const query = {
      after: id,
      limit: MOST_INSTANCES,
      device: parameters('device'),
      label: parameters('label'),
      from: parameter('from'),
      to: parameter('to')
    };
    return panel.load(query, (signal) => get('sessions', query, signal), (answer) => {
      const sessions = answer.sessions.filter((session) => session.id === id);
      if (sessions.length === 1) location.replace(linkTo('session', {id: sessionName(sessions[0])}));
      if (!sessions.length) return emptyState('There is no such session', 'It may have been deleted.');
      return table([{title: 'Device', cell: ({device}) => device}, ...SESSION_COLUMNS], sessions);
    });
  }
  const element = h('div', {class: 'stack'}, pageHead(pageTitle(id || 'Sessions')), page.notices, panel.element);
  return {element, update, isLive: () => false};
}
