<?php
// Carries each connection from a unix socket to Apache, since the container has no network.

pcntl_signal(SIGCHLD, SIG_IGN);
umask(0);
$listener = stream_socket_server('unix:///shared/socket');
while (true) {
    $client = stream_socket_accept($listener, -1);
    if (pcntl_fork() === 0) {
        relay($client, stream_socket_client('tcp://127.0.0.1:80'));
        exit;
    }
    fclose($client);
}

// Copies bytes both ways, until either side closes.
function relay($client, $server)
{
    while (true) {
        $ready = [$client, $server];
        $none = null;
        stream_select($ready, $none, $none, null);
        foreach ($ready as $from) {
            $bytes = stream_socket_recvfrom($from, 65536);
            if ($bytes === '' || $bytes === false) {
                return;
            }
            fwrite($from === $client ? $server : $client, $bytes);
        }
    }
}
