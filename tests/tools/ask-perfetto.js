// node ask-perfetto.js FOLDER TRACE QUERY...
//
// Loads a trace in Perfetto's own importer, and prints a line for each query, which must give one text. FOLDER is a
// build of Perfetto's UI. Its engine is a web worker, so this plays the browser, one without a network.
/* eslint-env node */
const fs = require('fs');
const path = require('path');
const vm = require('vm');

const [folder, trace, ...queries] = process.argv.slice(2);
const APPEND = 1;
const FINALIZE = 2;
const QUERY = 3;

const varint = (number) => number < 128 ? [number] : [(number % 128) + 128, ...varint(Math.floor(number / 128))];
const bytesField = (field, bytes) =>
    Buffer.concat([Buffer.from([...varint(field * 8 + 2), ...varint(bytes.length)]), bytes]);

class LocalRequest {
  open(_method, name) {
    this.name = path.basename(name);
  }
  send() {
    this.response = new Uint8Array(fs.readFileSync(path.join(folder, this.name))).buffer;
  }
}

const self = {
  location: {href: 'http://localhost/engine_bundle.js'}
};
Object.assign(
    global, {self, window: undefined, WorkerGlobalScope: class {}, importScripts() {}, XMLHttpRequest: LocalRequest});
const engine = fs.readFileSync(path.join(folder, 'engine_bundle.js'), 'utf8');
vm.runInThisContext(`(function(process) {${engine}\n})()`);

let replies = [];
const port = {
  postMessage: (bytes) => replies.push(Buffer.from(bytes))
};
self.onmessage({data: port});

let sequence = 0;
function call(method, argument = Buffer.alloc(0)) {
  replies = [];
  const request = Buffer.concat([Buffer.from([8, ...varint(++sequence), 16, method]), argument]);
  port.onmessage({data: new Uint8Array(bytesField(1, request))});
  return Buffer.concat(replies).toString();
}

setTimeout(() => {
  call(APPEND, bytesField(101, fs.readFileSync(trace)));
  call(FINALIZE);
  for (const query of queries) {
    const reply = call(
        QUERY, bytesField(103, bytesField(1, Buffer.from(`SELECT char(1, 2, 3) || (${query}) || char(3, 2, 1) AS a`))));
    const [start, end] = [reply.lastIndexOf('\x01\x02\x03'), reply.lastIndexOf('\x03\x02\x01')];
    if (end < 0) throw new Error(reply);
    console.log(reply.slice(start + 3, end));
  }
});
