CREATE TABLE products (id integer, name text);
INSERT INTO products VALUES (1, 'kettle'), (2, 'teapot');
