// server-everything would listen on every interface. Loaded first, this puts it on a free loopback port, and says which.
import { Server } from 'node:net';

const { listen } = Server.prototype;
Server.prototype.listen = function () {
  return listen.call(this, 0, '127.0.0.1', () => process.send(this.address().port));
};
