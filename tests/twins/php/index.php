<?php
// A shop with a flawed and a mended route for each sink that a twin observes.

function database(): mysqli
{
    return new mysqli('127.0.0.1', 'shop', 'shop', 'shop');
}

function show(string $text): void
{
    echo '<!doctype html><script>var shop = 1;</script><p>', htmlspecialchars($text), '</p>';
}

function rows(mysqli_result $result): void
{
    show(json_encode($result->fetch_all()));
}

function signed_in(): bool
{
    session_start();
    return isset($_SESSION['user']);
}

$q = $_REQUEST['q'] ?? '';
switch (parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH)) {
    case '/':
        return rows(database()->query('SELECT name FROM products'));

    case '/flawed/sql':
        return rows(database()->query("SELECT name FROM products WHERE name = '$q'"));
    case '/mended/sql':
        return rows(database()->execute_query('SELECT name FROM products WHERE name = ?', [$q]));
    case '/flawed/number':
        return rows(database()->query("SELECT name FROM products WHERE id = $q"));
    case '/mended/number':
        return rows(database()->query('SELECT name FROM products WHERE id = ' . intval($q)));

    case '/flawed/command':
        return show((string) shell_exec("echo $q"));
    case '/mended/command':
        return show((string) shell_exec('echo ' . escapeshellarg($q)));

    case '/flawed/file':
        return show(is_file("/app/docs/$q") ? file_get_contents("/app/docs/$q") : 'none');
    case '/mended/file':
        return show((string) @file_get_contents('/app/docs/' . basename($q)));

    case '/flawed/fetch':
        return show((string) @file_get_contents($q));
    case '/mended/fetch':
        $is_allowed = parse_url($q, PHP_URL_HOST) === 'images.example.com';
        return show($is_allowed ? (string) @file_get_contents($q) : "Refused $q");

    case '/flawed/markup':
        return print("<!doctype html><p>$q</p>");
    case '/mended/markup':
        return show($q);

    case '/comment':
        database()->execute_query('INSERT INTO comments VALUES (?)', [$q]);
        return header('Location: /comments', true, 303);
    case '/comments':
        return print(implode('<hr>', array_column(database()->query('SELECT text FROM comments')->fetch_all(), 0)));

    case '/login':
        signed_in();
        $token = $_SESSION['token'] ??= base64_encode(random_bytes(16));
        if (($_POST['token'] ?? '') === $token && ($_POST['password'] ?? '') === 'test') {
            $_SESSION['user'] = 'test';
            return header('Location: /account', true, 302);
        }
        $next = htmlspecialchars($_GET['next'] ?? '');
        return print("<input name=token value=\"$token\"><input name=next value=\"$next\">");
    case '/account':
        if (!signed_in()) {
            return header('Location: /login?next=' . urlencode($_SERVER['REQUEST_URI']), true, 302);
        }
        if (($_POST['token'] ?? '') !== $_SESSION['token']) {
            return http_response_code(403);
        }
        return rows(database()->query("SELECT name FROM products WHERE name = '$q'"));

    default:
        http_response_code(404);
}
