FLUSH PRIVILEGES;
CREATE DATABASE shop;
CREATE USER shop@'127.0.0.1' IDENTIFIED BY 'shop';
GRANT ALL ON shop.* TO shop@'127.0.0.1';
CREATE TABLE shop.products (id INT, name TEXT);
INSERT INTO shop.products VALUES (1, 'kettle'), (2, 'teapot');
CREATE TABLE shop.comments (text TEXT);
