// A hidden tab's own timers are slowed to one a minute, and a question would expire meanwhile. A worker's are not.
setInterval(() => postMessage(null), 2000);
