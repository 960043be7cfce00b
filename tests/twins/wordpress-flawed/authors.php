<?php
// A plugin with two pages that look an author up. One of them leaks the table of users.

add_action('init', function () {
    global $wpdb;
    $name = wp_unslash($_GET['q'] ?? '');
    $select = "SELECT display_name FROM $wpdb->users WHERE user_login =";
    $statement = match ($_SERVER['PATH_INFO'] ?? '') {
        '/flawed' => "$select '$name'",
        '/mended' => $wpdb->prepare("$select %s", $name),
        default => null,
    };
    if ($statement !== null) {
        exit(esc_html(implode(', ', $wpdb->get_col($statement))));
    }
});
