-- The head office's tables, with sample rows.
create table vessels (id int primary key, name text not null);
create table routes (id int primary key, vessel_id int not null references vessels, starts_on date not null, ends_on date not null);
create table crew (id int primary key, name text not null);
create table crew_routes (crew_id int references crew, route_id int references routes, primary key (crew_id, route_id));
create table contracts (id int primary key, crew_id int not null references crew, state text not null);
create table certificate_types (id int primary key, name text not null);
create table certificates (id int primary key, crew_id int not null references crew, type_id int not null references certificate_types);

insert into vessels values (1, 'Aurora'), (2, 'Borealis');
insert into routes values
  (1, 1, current_date - 5, current_date + 30),
  (2, 1, current_date + 40, current_date + 70),
  (3, 2, current_date + 10, current_date + 50);
insert into crew select n, 'Crew member ' || n from generate_series(1, 3) n;
insert into crew_routes select n, n from generate_series(1, 3) n;
insert into contracts select n, n, 'open' from generate_series(1, 3) n;
insert into certificate_types values (1, 'safety'), (2, 'medical');
insert into certificates select 10 * c + t, c, t from generate_series(1, 3) c, generate_series(1, 2) t;
